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

local unseen = {}

-- All of a moment's messages share one line, as more would stop the editor at a prompt.
local function notify()
  local worst = unseen[1]
  for _, entry in ipairs(unseen) do
    worst = LEVELS[entry.level] > LEVELS[worst.level] and entry or worst
  end
  local text, more = "MCP: " .. worst.text, "… (:MCPStatus, l)"
  if #unseen > 1 or vim.fn.strdisplaywidth(text) > vim.v.echospace then
    text = vim.fn.printf("%." .. math.max(vim.v.echospace - vim.fn.strdisplaywidth(more), 10) .. "S", text) .. more
  end
  unseen = {}
  vim.notify(text, LEVELS[worst.level])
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
        vim.defer_fn(notify, 50)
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
  vim.notify("MCP: " .. (err or message), err and vim.log.levels.ERROR or vim.log.levels.INFO)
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

---Returns what is wrong with the `log` option.
---@return string[]
function M.check()
  local given = settings()
  if given.level ~= nil and not LEVELS[given.level] then
    return { "log.level must be one of trace, debug, info, warn, error; using the default" }
  end
  return {}
end

return M
