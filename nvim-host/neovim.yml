# What selene must know of Neovim's globals.
base: lua51
globals:
  vim:
    any: true
