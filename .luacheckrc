std = "luajit"
max_line_length = false -- StyLua wraps what can be wrapped.

local script = { read_globals = { cluster = { other_fields = true }, heddle = { other_fields = true, fields = { state = { read_only = false, other_fields = true } } } } }
files["policies"] = script
files["examples/policies"] = script
files["examples/tutorial"] = script
files["lua/heddle/api"] = { globals = { "cluster", "heddle" } }
files["spec"] = { std = "+busted" }
