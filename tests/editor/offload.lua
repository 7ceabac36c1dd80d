-- Does what a user does: puts the cursor on a function, chooses "Offload to GPU", and saves.

local set_up = vim.env.REPOSITORY .. '/editors/neovim'

---@param what string
---@param is_done fun(): boolean
local function wait_for(what, is_done)
  assert(vim.wait(120000, is_done, 20), what .. ' did not come')
end

local function attach()
  if vim.lsp.enable then
    vim.opt.runtimepath:append(set_up)
    vim.lsp.enable('kernlift')
    vim.cmd('edit')
  else
    -- Before 0.11, Neovim does not read the file by itself.
    local config = dofile(set_up .. '/lsp/kernlift.lua')
    config.root_dir = vim.fn.getcwd()
    ---@diagnostic disable-next-line: deprecated
    vim.lsp.buf_attach_client(0, assert(vim.lsp.start_client(config)))
  end
  wait_for('the server', function()
    local client = vim.lsp.get_client_by_id(1)
    return client ~= nil and client.initialized == true and vim.lsp.buf_is_attached(0, 1)
  end)
end

local function offload()
  attach()
  ---@diagnostic disable-next-line: duplicate-set-field
  vim.ui.select = function(items, options, choose) -- luacheck: ignore 122
    assert(options.format_item(items[1]):find('Offload to GPU: function scale', 1, true))
    choose(items[1], 1)
  end
  vim.fn.search('void scale')
  vim.lsp.buf.code_action()
  wait_for('the edit', function()
    return vim.fn.search('scale.kernlift.h', 'nw') > 0
  end)
  vim.cmd('wall')
end

local succeeded, message = pcall(offload)
if not succeeded then
  io.stderr:write(tostring(message), '\n')
  vim.cmd('cquit')
end
vim.cmd('qall')
