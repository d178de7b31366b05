-- :checkhealth mcp_companion
local M = {}

local health = vim.health

---@param name string
---@param server table
local function check_server(name, server)
  local text = ("%s: %s, %d tools"):format(name, server.state, server.tools)
  if server.error then
    health.warn(text .. ": " .. server.error:gsub("%c", " "), server.login and server.login.command)
  elseif server.disabled then
    health.info(text)
  else
    health.ok(text)
  end
end

function M.check()
  health.start("The plugin")
  if vim.fn.has("nvim-0.10") == 0 then
    return health.error("It needs Neovim 0.10 or later")
  elseif not require("mcp_companion").options then
    return health.error("It has not been set up", 'Put require("mcp_companion").setup() in your init.lua')
  end
  local host, state = require("mcp_companion.host"), require("mcp_companion.state")
  if not host.program() then
    return health.error("mcp-combiner-nvim is not on PATH", "See :help mcp-companion-install")
  end
  health.ok("The host is " .. host.program())
  host.start()
  vim.wait(5000, function()
    return state.current.status ~= "starting"
  end)
  for _, entry in ipairs(require("mcp_companion.log").entries) do
    if entry.level == "warn" then
      health.warn(entry.text)
    end
  end

  health.start("The combiner")
  local now = state.current
  if now.status ~= "connected" then
    return health.error(now.error or "It is still starting", ":MCPStatus tries again")
  end
  health.ok(("Version %s at %s: %s"):format(now.version, now.url, now.summary))
  health.info("This editor is " .. host.identity.instance_id)
  for name, server in vim.spairs(now.servers or {}) do
    check_server(name, server)
  end
end

return M
