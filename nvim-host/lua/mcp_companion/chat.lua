-- Chats, for plugins that talk to a model; see :help mcp-companion-api.
local host = require("mcp_companion.host")

local M = {}

---@class mcp_companion.ChatOptions
---@field cwd? string The project's folder; by default the tab's.
---@field token? string Resumes the chat that had it.
---@field on_event? fun(event: mcp_companion.Event) Hears of changes to this chat's lists.

---@alias mcp_companion.Callback fun(err: string?, result: any)

---@class mcp_companion.Chat
---@field token? string These are nil for the editor's own chat.
---@field url? string With `headers`, what another MCP client needs to join this chat.
---@field headers? table<string, string>
---@field env? table<string, string> The same for an agent that has our plugin.
---@field instructions? string For the model.
---@field package endpoint? string
---@field package running table<function, true> What cancels each request.
---@field package closed? boolean
local Chat = {}
Chat.__index = Chat

---The editor's own chat.
M.own = setmetatable({ running = {} }, Chat)

---@param chat mcp_companion.Chat
---@return fun() cancel
local function request(chat, method, params, callback, on_progress)
  if chat.closed then
    vim.schedule_wrap(callback)("the chat is closed")
    return function() end
  end
  params.endpoint = chat.endpoint
  local cancel
  cancel = host.request(method, params, function(err, result)
    chat.running[cancel] = nil
    callback(err, result)
  end, on_progress)
  chat.running[cancel] = true
  return function()
    chat.running[cancel] = nil
    cancel()
  end
end

---@param arguments? table|string
local function encode(arguments)
  if type(arguments) == "table" then
    return next(arguments) and vim.json.encode(arguments) or nil
  end
  return arguments
end

---@param callback mcp_companion.Callback
function Chat:list_tools(callback)
  return request(self, "mcp", { method = "tools/list" }, callback)
end

---@param callback mcp_companion.Callback
function Chat:list_resources(callback)
  return request(self, "mcp", { method = "resources/list" }, callback)
end

---@param callback mcp_companion.Callback
function Chat:list_resource_templates(callback)
  return request(self, "mcp", { method = "resources/templates/list" }, callback)
end

---@param callback mcp_companion.Callback
function Chat:list_prompts(callback)
  return request(self, "mcp", { method = "prompts/list" }, callback)
end

---@param name string
---@param arguments? table|string A table, or JSON text.
---@param callback mcp_companion.Callback
---@param on_progress? fun(progress: { progress: number, total?: number, message?: string })
function Chat:call_tool(name, arguments, callback, on_progress)
  return request(self, "mcp", { method = "tools/call", name = name, arguments = encode(arguments) }, callback, on_progress)
end

---@param uri string
---@param callback mcp_companion.Callback
function Chat:read_resource(uri, callback)
  return request(self, "mcp", { method = "resources/read", name = uri }, callback)
end

---@param name string
---@param arguments? table<string, string>
---@param callback mcp_companion.Callback
function Chat:get_prompt(name, arguments, callback)
  return request(self, "mcp", { method = "prompts/get", name = name, arguments = encode(arguments) }, callback)
end

---Lists the resources that `system_prompt_resources` names, for a model's system prompt.
---@param callback mcp_companion.Callback
function Chat:list_system_prompt_resources(callback)
  local wanted = (require("mcp_companion").options or {}).system_prompt_resources
  local patterns = wanted == true and { "" } or type(wanted) == "table" and wanted or {}
  return self:list_resources(function(err, resources)
    callback(err, resources and vim.tbl_filter(function(resource)
      return vim.iter(patterns):any(function(pattern)
        return (resource.name:find(pattern) or resource.uri:find(pattern)) ~= nil
      end)
    end, resources))
  end)
end

---Cancels the chat's requests, and unbinds it from the editor.
function Chat:close()
  if self.closed or not self.token then
    return
  end
  self.closed, host.chats[self.token] = true, nil
  for cancel in pairs(self.running) do
    cancel()
  end
  host.request("close_chat", { token = self.token })
end

---@param chat mcp_companion.Chat
---@param on_event? fun(event: mcp_companion.Event)
local function listen(chat, on_event)
  request(chat, "listen", {}, function() -- the host has crashed
    if not chat.closed then
      vim.defer_fn(function()
        listen(chat, on_event)
      end, 1000)
    end
  end, on_event and function(what)
    on_event(require("mcp_companion.state").event_for(what))
  end)
end

---@param options mcp_companion.ChatOptions
---@param callback fun(err: string?, chat: mcp_companion.Chat?)
function M.open(options, callback)
  local cwd = options.cwd and vim.fn.fnamemodify(options.cwd, ":p") or vim.fn.getcwd(-1)
  host.request("open_chat", { cwd = cwd, token = options.token }, function(err, chat)
    if chat then
      chat.running, host.chats[chat.token] = {}, cwd
      listen(setmetatable(chat, Chat), options.on_event)
    end
    callback(err, chat)
  end)
end

return M
