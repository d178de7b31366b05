-- The plugin's log: in memory for the status window, in a file, and as notifications.
local M = {}

local KEPT_LINES = 200
local FILE_BYTES = 1024 * 1024
local LEVELS = { trace = 0, debug = 1, info = 2, warn = 3, error = 4 }

---@type { time: string, level: string, text: string }[]
M.entries = {}

---Called when the entries have changed.
---@type function?
M.on_change = nil

local function settings()
  local given = (require("mcp_companion").options or {}).log
  return type(given) == "table" and given or {}
end

---@return string? path nil if the user wants no file.
function M.path()
  local file = settings().file
  if type(file) == "string" and vim.startswith(vim.fs.normalize(file), "/") then
    return vim.fs.normalize(file)
  end
  return file ~= false and vim.fn.stdpath("log") .. "/" .. (type(file) == "string" and file or "mcp-companion.log") or nil
end

local function write(line)
  local path = M.path()
  if not path then
    return
  elseif vim.fn.getfsize(path) > FILE_BYTES then
    os.rename(path, path .. ".old")
  end
  pcall(vim.fn.mkdir, vim.fs.dirname(path), "p")
  local file = vim.uv.fs_open(path, "a", tonumber("600", 8))
  if file then
    vim.uv.fs_write(file, line .. "\n")
    vim.uv.fs_close(file)
  end
end

---Neovim's own vim.notify stops the editor at a prompt for more than a line.
---@param entry { level: string, text: string }
---@param others boolean There is more in the log.
local function notify(entry, others)
  local text, more = "MCP: " .. entry.text, "… (:MCPStatus, l)"
  local room = debug.getinfo(vim.notify, "S").source:find("^@?vim/") and vim.v.echospace or math.huge
  if vim.fn.strdisplaywidth(text .. (others and more or "")) > room then
    text, others = vim.fn.printf("%." .. math.max(room - vim.fn.strdisplaywidth(more), 10) .. "S", text), true
  end
  vim.notify(text .. (others and more or ""), LEVELS[entry.level])
end

local unseen = {}

local function notify_of_worst()
  local worst, others = unseen[1], #unseen > 1
  for _, entry in ipairs(unseen) do
    worst = LEVELS[entry.level] > LEVELS[worst.level] and entry or worst
  end
  unseen = {}
  notify(worst, others)
end

---@param level string
---@param text string
---@param quiet? boolean The user has been told, or need not be.
function M.add(level, text, quiet)
  local entry = { time = os.date("%T"), level = level, text = text:gsub("%c", " ") }
  if LEVELS[level] >= (LEVELS[settings().level] or LEVELS.warn) then
    write(("%s %s %s %s"):format(os.date("%F"), entry.time, level, entry.text))
    if LEVELS[level] >= LEVELS.warn and not quiet then
      table.insert(unseen, entry)
      if #unseen == 1 then
        vim.defer_fn(notify_of_worst, 50)
      end
    end
  end
  if LEVELS[level] >= LEVELS.info then
    table.insert(M.entries, entry)
    M.entries = vim.list_slice(M.entries, math.max(1, #M.entries - KEPT_LINES + 1))
    M.guard(M.on_change)
  end
end

---Tells the user how a command of theirs has gone.
---@param err string?
---@param message string?
function M.outcome(err, message)
  M.add(err and "error" or "info", err or message or "", true)
  notify(M.entries[#M.entries], false)
end

---Calls a function of the user's, if there is one, whose failure must not stop us.
function M.guard(func, ...)
  if func ~= nil then
    local ok, err = pcall(func, ...)
    if not ok then
      M.add("error", "a callback failed: " .. tostring(err))
    end
  end
end

return M
