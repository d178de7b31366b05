-- The plugin's public face; see :help mcp-companion. Only this file loads at
-- start-up, so that `setup` costs next to nothing.
local M = {}

local START_DELAY_MS = 50 -- lets the first screen and other plugins go first; a command does not wait for it

---@class mcp_companion.Options
---@field combiner? table Read by the host; see :help mcp-companion-options.
---@field global_env? table<string, string>
---@field native_servers? { neovim?: mcp_companion.NeovimSettings }
---@field auto_approve? boolean|mcp_companion.Approver
---@field system_prompt_resources? boolean|string[]
---@field log? { level?: string, file?: boolean|string }
---@field ui? { width?: number, height?: number, border?: string|string[] }
---@field on_ready? fun(combiner: mcp_companion.Chat)
---@field on_error? fun(message: string)

---As they were given to `setup`; nil before that.
---@type mcp_companion.Options?
M.options = nil

-- Each command's arguments; commands.lua has a function of the same name.
local commands = {
  MCPStatus = { desc = "Show or hide the servers" },
  MCPRestart = { desc = "Restart the combiner; with !, even if others use it", bang = true },
  MCPRestartServer = { desc = "Restart a server", nargs = 1 },
  MCPReload = { desc = "Read the servers' config again" },
  MCPToggleServer = { desc = "Enable or disable a server for every chat", nargs = 1 },
  MCPLog = { desc = "Open the plugin's log" },
  MCPSaveProjectConfig = { desc = "Save this chat's servers as the project's", nargs = "?" },
  MCPAgent = { desc = "Run an agent in a terminal, with this editor lent to it", nargs = "+", complete = "shellcmd" },
  MCPCall = { desc = "Call a tool, with JSON arguments", nargs = "+" },
}

---Only the first call counts.
---@param options? mcp_companion.Options
function M.setup(options)
  if M.options then
    return
  end
  M.options = type(options) == "table" and options or {}
  for name, command in pairs(commands) do
    command.complete = command.complete
      or command.nargs and function(lead, line)
        return require("mcp_companion.commands").complete(name, lead, line)
      end
    vim.api.nvim_create_user_command(name, function(call)
      require("mcp_companion.commands")[name](call)
    end, command)
  end

  local function start()
    vim.defer_fn(function()
      require("mcp_companion.host").start()
    end, START_DELAY_MS)
  end
  if vim.v.vim_did_enter == 1 then
    start()
  else
    vim.api.nvim_create_autocmd("VimEnter", { once = true, callback = start })
  end
end

---@param event mcp_companion.Event
---@param listener fun(data: any)
---@return fun() unsubscribe
function M.on(event, listener)
  return require("mcp_companion.state").on(event, listener)
end

---@param event mcp_companion.Event
---@param listener fun(data: any)
function M.off(event, listener)
  require("mcp_companion.state").off(event, listener)
end

---@return mcp_companion.State
function M.get_state()
  return vim.deepcopy(require("mcp_companion.state").current)
end

---Returns such as "MCP 13/14": the servers that are ready, of those enabled.
---@return string
function M.statusline()
  local state = require("mcp_companion.state").current
  return state.compact or state.status == "error" and "MCP ✗" or "MCP …"
end

---Returns the editor's own chat, which the commands use, while the combiner is connected.
---@return mcp_companion.Chat?
function M.get_combiner()
  return require("mcp_companion.state").current.status == "connected" and require("mcp_companion.chat").own or nil
end
M.get_hub_instance = M.get_combiner

---Opens a chat that is bound to this editor, and has the project's filter.
---@param options? mcp_companion.ChatOptions
---@param callback fun(err: string?, chat: mcp_companion.Chat?)
function M.open_chat(options, callback)
  require("mcp_companion.chat").open(options or {}, callback)
end

return M
