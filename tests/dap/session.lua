-- Drives nvim-dap with no display. Usage: nvim --clean -l session.lua SET-UP PROGRAM SOURCE LINE
local set_up, program, source, line = unpack(arg)
dofile(set_up)
local dap = require("dap")

-- The set-up asks for the program's name.
vim.fn.input = function() return program end

local function report(last_line)
  local function top() return dap.session() and dap.session().current_frame end
  assert(vim.wait(30000, function() return top() and top().line ~= last_line end), "nothing came")
  io.stdout:write(("%s:%d\n"):format(top().name, top().line))
  return top().line
end

vim.cmd.edit(source)
vim.bo.filetype = "c"
vim.api.nvim_win_set_cursor(0, { tonumber(line), 0 })
dap.toggle_breakpoint()
dap.continue()
line = report(0)
dap.step_over()
line = report(line)
local answer
dap.session():evaluate({ expression = ".stop sold", context = "repl" }, function(problem, body)
  answer = assert(not problem and body, tostring(problem))
end)
assert(vim.wait(30000, function() return answer ~= nil end), "no answer")
dap.continue()
report(line)
dap.terminate()
assert(vim.wait(30000, function() return not dap.session() end), "it did not end")
