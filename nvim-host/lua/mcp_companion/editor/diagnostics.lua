-- Reports what vim.diagnostic holds.
local buffers = require("mcp_companion.editor.buffers")

local M = {}

local updates = {} ---@type table<integer, integer>

vim.api.nvim_create_autocmd("DiagnosticChanged", {
  group = vim.api.nvim_create_augroup("mcp_companion.editor.diagnostics", {}),
  callback = function(event)
    updates[event.buf] = (updates[event.buf] or 0) + 1
  end,
})

---@param diagnostic vim.Diagnostic
local function convert(diagnostic)
  return {
    severity = vim.diagnostic.severity[diagnostic.severity],
    rank = diagnostic.severity,
    range = {
      start_line = diagnostic.lnum + 1,
      start_col = diagnostic.col,
      end_line = (diagnostic.end_lnum or diagnostic.lnum) + 1,
      end_col = diagnostic.end_col or diagnostic.col,
    },
    code = diagnostic.code and diagnostic.code ~= vim.NIL and tostring(diagnostic.code) or nil,
    source = type(diagnostic.source) == "string" and diagnostic.source or nil,
    message = tostring(diagnostic.message),
  }
end

---@param buf integer
function M.of(buf)
  local list = vim.tbl_map(convert, vim.diagnostic.get(buf))
  local served = package.loaded["vim.lsp"] ~= nil and #vim.lsp.get_clients({ bufnr = buf }) > 0
  return { buffer = buffers.describe(buf), diagnostics = list, updates = updates[buf] or 0, watched = served or #list > 0 }
end

function M.all()
  local reports = {}
  for _, buf in ipairs(vim.api.nvim_list_bufs()) do
    if next(vim.diagnostic.count(buf)) then
      table.insert(reports, M.of(buf))
    end
  end
  return reports
end

return M
