-- Copy this to ~/.config/nvim/lsp/, and put `vim.lsp.enable('kernlift')` in init.lua.

---@type vim.lsp.Config
return {
  cmd = { 'kernlift', 'lsp' },
  -- Neovim takes a header for C++. The server follows kernel files to see unsaved edits to them.
  filetypes = { 'c', 'cpp', 'opencl', 'cuda' },
  root_markers = { 'kernlift.toml', 'compile_commands.json', '.git' },
  ---@param buffer integer
  on_attach = function(_, buffer)
    if vim.lsp.inlay_hint then
      vim.lsp.inlay_hint.enable(true, { bufnr = buffer })
    end
  end,
}
