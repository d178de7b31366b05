-- The host's way in, and what it needs to know to approve a call.
local editor = require("mcp_companion.editor")

local M = {}

---The host's RPC channel.
M.channel = 0

---Runs "module.function" for the host, unless the host has given up waiting.
---@param channel integer
---@param id integer
---@param deadline integer In milliseconds since 1970.
---@param name string
---@return { value?: any, error?: string, expired?: boolean }
function M.run(channel, id, deadline, name, ...)
  local seconds, microseconds = vim.uv.gettimeofday()
  if seconds * 1000 + microseconds / 1000 > deadline then
    return { expired = true }
  end
  M.channel = channel
  vim.rpcnotify(channel, "editor_began", id)
  local module, func = name:match("^(.+)%.(.+)$")
  local ok, value = pcall(require("mcp_companion.editor." .. module)[func], ...)
  if not ok then
    return { error = tostring(value):match("E%d+: [^\n]*") or tostring(value) }
  end
  return { value = value, expired = false }
end

function M.policy()
  local all, tools = editor.settings.auto_approve, editor.settings.tools
  return {
    cwd = vim.fn.getcwd(-1), -- the tab's: a window's own would shift with the user's focus
    everything = all == true or tools == true,
    rules = type(tools) == "table" and tools or {},
    functions = type(all) == "function" or type(tools) == "function",
  }
end

---Consults the user's auto_approve functions. One that fails approves nothing.
---@param tool string
---@param arguments string JSON, or "".
---@param ctx mcp_companion.ApprovalContext
---@return boolean
function M.approves(tool, arguments, ctx)
  ctx.arguments = arguments ~= "" and vim.json.decode(arguments, { luanil = { object = true } }) or {}
  for _, approver in ipairs({ editor.settings.auto_approve, editor.settings.tools }) do
    if type(approver) == "function" then
      local ok, verdict = pcall(approver, tool, "neovim", ctx)
      if not ok then
        M.warn("auto_approve failed: " .. tostring(verdict))
      elseif verdict == true then
        return true
      end
    end
  end
  return false
end

---@param message string
function M.warn(message)
  require("mcp_companion.log").add("warn", message)
end

return M
