--- Fills the fullest node that has room, so that whole nodes stay free to be switched off.
--- Fullness changes with every container, so the core applies it and not `weigh`.
---@type heddle.Policy
return { packing = -10 }
