-- The status window. It draws the rows of the combiner's panel, or else the log.
local host = require("mcp_companion.host")
local log = require("mcp_companion.log")

local api = vim.api
local M = {}

local RETRY_MS = 500
local CALLS = 20
local TONES = { good = "DiagnosticOk", busy = "DiagnosticWarn", bad = "DiagnosticError" }
local HINTS = {
  status = " ⏎ open  e on/off  p project  S chat  x restart  l logs  ? help  q close ",
  logs = " s status  C clear  q close ",
}

local namespace = api.nvim_create_namespace("mcp_companion.status")

---@class mcp_companion.Row
---@field id? string
---@field kind? string
---@field server? string
---@field lead? string
---@field tone? string
---@field text string
---@field detail? string

---@class mcp_companion.StatusWindow
---@field buf integer
---@field win integer
---@field token? string Of the chat that it was opened from; nil for the editor's own.
---@field view "status"|"logs"
---@field open table<string, true> The servers whose tools are shown.
---@field panel? { version: string, header: mcp_companion.Row[], rows: mcp_companion.Row[], calls: mcp_companion.Row[] }
---@field fault? string Why there is no panel.
---@field rows mcp_companion.Row[] As they are drawn.
---@field cancel fun() Ends the wait for the next panel.

local shown ---@type mcp_companion.StatusWindow?

---@param w mcp_companion.StatusWindow
---@return mcp_companion.Row[]
local function rows_of(w)
  local rows, blank = {}, { text = "" }
  if w.view == "logs" then
    for _, entry in ipairs(log.entries) do
      table.insert(
        rows,
        { lead = ("%s %-5s "):format(entry.time, entry.level), tone = ({ warn = "busy", error = "bad" })[entry.level], text = entry.text }
      )
    end
    table.insert(rows, { text = "", detail = #rows == 0 and "Nothing has been logged." or "" })
    return vim.list_extend(rows, w.panel and w.panel.calls or {})
  elseif not w.panel then
    for i, line in ipairs(vim.split(w.fault or "starting…", "\n")) do
      rows[i] = { lead = i > 1 and "  " or w.fault and "✗ " or "◌ ", tone = w.fault and "bad" or "busy", text = line }
    end
    return vim.list_extend(rows, w.fault and { blank, { text = "", detail = "  r tries again" } } or {})
  end
  table.insert(vim.list_extend(rows, w.panel.header), blank)
  return vim.list_extend(rows, w.panel.rows)
end

---Draws the rows, and keeps the cursor on the one that it is on, or else on the first server.
---@param w mcp_companion.StatusWindow
local function draw(w)
  local line = api.nvim_win_get_cursor(w.win)[1]
  local id, lines, target = (w.rows[line] or {}).id, {}, nil
  local had_servers = vim.iter(w.rows):any(function(row)
    return row.kind == "server"
  end)
  w.rows = rows_of(w)
  for i, row in ipairs(w.rows) do
    lines[i] = (row.lead or "") .. row.text .. (row.detail or "")
    target = target or (had_servers and id and row.id == id or not had_servers and row.kind == "server") and i or nil
  end
  vim.bo[w.buf].modifiable = true
  api.nvim_buf_set_lines(w.buf, 0, -1, true, lines)
  vim.bo[w.buf].modifiable = false
  api.nvim_buf_clear_namespace(w.buf, namespace, 0, -1)
  for i, row in ipairs(w.rows) do
    local lead = #(row.lead or "")
    api.nvim_buf_set_extmark(w.buf, namespace, i - 1, 0, { end_col = lead, hl_group = TONES[row.tone] })
    api.nvim_buf_set_extmark(w.buf, namespace, i - 1, lead + #row.text, { end_col = #lines[i], hl_group = "Comment" })
  end
  vim.wo[w.win][0].wrap = w.view == "logs" or not w.panel
  pcall(api.nvim_win_set_config, w.win, { footer = HINTS[w.view], footer_pos = "center" }) -- which needs a border
  api.nvim_win_set_cursor(w.win, { target or math.min(line, #lines), 0 })
end

---Draws the panel each time that it is no longer the given version.
---@param w mcp_companion.StatusWindow
---@param after? string
local function watch(w, after)
  w.cancel()
  local open = next(w.open) and vim.tbl_keys(w.open) or nil
  local query =
    { token = w.token, after = after, open = open, width = api.nvim_win_get_width(w.win), calls = w.view == "logs" and CALLS or 0 }
  w.cancel = host.request("panel", query, function(err, panel)
    w.panel, w.fault = panel, err and (require("mcp_companion.state").current.error or err)
    draw(w)
    if panel then
      return watch(w, panel.version)
    end
    local wanted = true
    w.cancel = function()
      wanted = false
    end
    vim.defer_fn(function()
      if wanted then
        watch(w)
      end
    end, RETRY_MS)
  end)
end

---Starts the combiner if need be, and reads the project's files again.
---@param w mcp_companion.StatusWindow
local function connect(w)
  w.cancel()
  w.cancel = host.request("open_own_chat", {}, function(err)
    if err then
      w.panel, w.fault = nil, err
      return draw(w)
    end
    watch(w)
  end)
end

local function geometry()
  local given = (require("mcp_companion").options or {}).ui
  local ui = type(given) == "table" and given or {}
  local function size(wanted, default, least, room)
    wanted = type(wanted) == "number" and wanted > 0 and wanted or default
    return math.max(1, math.min(room, math.floor(wanted > 1 and wanted or math.max(least, wanted * room))))
  end
  local columns, lines = vim.o.columns - 2, vim.o.lines - vim.o.cmdheight - 3
  local width, height = size(ui.width, 0.8, 78, columns), size(ui.height, 0.7, 10, lines) -- a server's row takes 78 columns
  return { relative = "editor", width = width, height = height, col = (columns - width) / 2, row = (lines - height) / 2 },
    ui.border or "rounded"
end

---@param w mcp_companion.StatusWindow
local function map_keys(w)
  local function map(key, action, desc)
    vim.keymap.set("n", key, action, { buffer = w.buf, nowait = true, desc = desc })
  end
  local function row()
    return w.view == "status" and w.rows[api.nvim_win_get_cursor(w.win)[1]] or {}
  end
  local function on_server(key, method, action, desc)
    map(key, function()
      if row().kind ~= "server" then -- on a tool's row, it would seem to be about the tool
        return vim.notify("MCP: put the cursor on a server.")
      end
      host.request(method, { action = action, server = row().server, token = w.token }, log.outcome)
    end, desc)
  end
  local function view(key, name)
    map(key, function()
      w.view = name
      draw(w)
      if w.panel then
        watch(w)
      end
    end, "Show the " .. name)
  end

  map("<CR>", function()
    local server = row().server
    if server then
      w.open[server] = not w.open[server] or nil
      while row().kind ~= "server" do
        vim.cmd("normal! k")
      end
      watch(w)
    end
  end, "Open or close the server")
  on_server("e", "act", "toggle", "Enable or disable the server for every chat")
  on_server("p", "toggle_project", nil, "Show or hide the server in the project's file")
  on_server("S", "act", "toggle_session", "Show or hide the server in this chat")
  on_server("x", "act", "restart", "Restart the server")
  map("R", "<Cmd>MCPRestart<CR>", "Restart the combiner")
  map("c", "<Cmd>MCPReload<CR>", "Read the config again")
  map("r", function()
    connect(w)
  end, "Refresh, or connect again")
  view("l", "logs")
  view("s", "status")
  map("C", function()
    log.entries = {}
    draw(w)
  end, "Clear the logs")
  map("q", M.toggle, "Close")
  map("?", "<Cmd>close<Bar>help mcp-companion-keys<CR>", "Help")
end

function M.toggle()
  if shown then
    local here = api.nvim_win_get_tabpage(shown.win) == api.nvim_get_current_tabpage()
    api.nvim_buf_delete(shown.buf, { force = true })
    if here then
      return
    end
  end
  local token, buf = vim.b.mcp_companion_chat, api.nvim_create_buf(false, true)
  local place, border = geometry()
  place.style, place.border, place.title, place.title_pos = "minimal", border, " MCP servers ", "center"
  local ok, win = pcall(api.nvim_open_win, buf, true, place)
  if not ok then
    log.add("warn", "ui.border is not a border; using the default")
    win = api.nvim_open_win(buf, true, vim.tbl_extend("force", place, { border = "rounded" }))
  end
  local w = { buf = buf, win = win, token = token, view = "status", open = {}, rows = {}, cancel = function() end } ---@type mcp_companion.StatusWindow
  shown, vim.b[buf].mcp_companion_chat = w, token
  vim.bo[buf].bufhidden, vim.bo[buf].undolevels, vim.bo[buf].filetype = "wipe", -1, "mcp-companion"
  vim.wo[win][0].cursorline, vim.wo[win][0].linebreak, vim.wo[win][0].winfixbuf = true, true, true
  map_keys(w)

  local group = api.nvim_create_augroup("mcp_companion.status", {})
  api.nvim_create_autocmd("VimResized", {
    group = group,
    callback = function()
      api.nvim_win_set_config(win, (geometry()))
      watch(w)
    end,
  })
  api.nvim_create_autocmd("WinClosed", {
    group = group,
    pattern = tostring(win),
    callback = function()
      shown, log.on_change = nil, nil
      w.cancel()
      api.nvim_del_augroup_by_id(group)
    end,
  })
  log.on_change = vim.schedule_wrap(function()
    if shown == w and w.view == "logs" then
      draw(w)
    end
  end)
  draw(w)
  connect(w)
end

return M
