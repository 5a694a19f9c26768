-- A soak's command line.
return function(arguments)
  local options = { rounds = 200, seed = 1 }
  for _, argument in ipairs(arguments) do
    local name, value = argument:match("^(%a+)=(%d+)$")
    assert(options[name], "the options are rounds=N and seed=N")
    options[name] = tonumber(value)
  end
  return options
end
