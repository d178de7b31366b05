-- Finds the exact text of a Visual selection.
local api, fn = vim.api, vim.fn
local M = {}

local BLOCK = "\22"
local kinds = { v = "characters", V = "lines", [BLOCK] = "block" }
local visual_modes = { v = "v", V = "V", [BLOCK] = BLOCK, s = "v", S = "V", ["\19"] = BLOCK }

local function length(position)
  return #fn.getline(position[2])
end

---Whether the current buffer's last block was stretched with `$`. Only selecting it
---again tells, so that is kept for when a corner lies past the end of its line.
local function was_ragged(from, to)
  if visual_modes[fn.mode()] or (from[3] <= length(from) and to[3] <= length(to)) then
    return false
  end
  local view = fn.winsaveview()
  vim.cmd("noautocmd silent normal! gv")
  local ragged = fn.winsaveview().curswant == vim.v.maxcol
  vim.cmd("noautocmd silent normal! \27")
  fn.winrestview(view)
  return ragged
end

---@param active boolean The selection is still being made.
local function of_current_buffer(active)
  local mode = active and visual_modes[fn.mode()] or fn.visualmode()
  local from, to = fn.getpos(active and "v" or "'<"), fn.getpos(active and "." or "'>")
  if from[2] == 0 or to[2] == 0 or math.min(from[2], to[2]) > fn.line("$") then
    return { text = "" }
  elseif from[2] > to[2] or (from[2] == to[2] and from[3] > to[3]) then
    from, to = to, from
  end
  mode = kinds[mode] and mode or "v"
  for _, position in ipairs({ from, to }) do
    position[2] = math.min(position[2], fn.line("$"))
    position[3] = math.min(position[3], length(position) + 1)
  end

  local lines = fn.getregion(from, to, { type = mode })
  if mode == "V" then
    from[3], to[3] = 1, #fn.getline(to[2]):gsub("[^\128-\191][\128-\191]*$", "") + 1
  elseif mode == "v" and to[3] > length(to) and to[2] < fn.line("$") and vim.o.selection == "inclusive" then
    table.insert(lines, "") -- the line break is selected too
  elseif mode == BLOCK and (active and fn.winsaveview().curswant == vim.v.maxcol or not active and was_ragged(from, to)) then
    local left = math.min(fn.virtcol({ from[2], from[3] }, true)[1], fn.virtcol({ to[2], to[3] }, true)[1])
    for i in ipairs(lines) do
      lines[i] = fn.matchstr(fn.getline(from[2] + i - 1), ([[\%%>%dv.*]]):format(left - 1))
    end
  end
  return {
    range = { start_line = from[2], start_col = from[3] - 1, end_line = to[2], end_col = to[3] - 1 },
    text = table.concat(lines, "\n"),
    kind = kinds[mode],
    active = active,
  }
end

---@param buf integer
function M.get(buf)
  local selection
  if buf == api.nvim_get_current_buf() then
    selection = of_current_buffer(visual_modes[fn.mode()] ~= nil)
  else
    api.nvim_buf_call(buf, function()
      selection = of_current_buffer(false)
    end)
  end
  selection.buffer = buf
  return selection
end

return M
