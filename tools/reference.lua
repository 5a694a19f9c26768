-- Prints docs/reference.md, from the annotations in lua/heddle/api.
-- Usage: luajit tools/reference.lua

print("# Policy reference\n")
print("`make format` writes this page from the annotations in `lua/heddle/api`. Add that folder to")
print("`workspace.library` in your `.luarc.json`, and an editor completes and checks all of it.")

---@param text string
---@return string
local function cell(text)
  return (text:gsub("|", "\\|"))
end

for _, name in ipairs({ "hooks", "facts", "library", "providers" }) do
  local prose = {}
  for line in io.lines("lua/heddle/api/" .. name .. ".lua") do
    local class = line:match("^%-%-%-@class ([%w.]+)")
    local field, kind, meaning = line:match("^%-%-%-@field ([%w_]+)%?? (.-) # (.*)$")
    if class then
      print(("\n## %s\n\n%s\n"):format(class, table.concat(prose, "\n")))
      print("| name | type | meaning |\n|---|---|---|")
      prose = {}
    elseif field then
      kind = kind:gsub("self: heddle%.%a+,? ?", ""):gsub("heddle%.", "")
      print(("| `%s` | `%s` | %s |"):format(field, cell(kind), cell(meaning)))
    else
      prose[#prose + 1] = line:match("^%-%-%- (.*)")
    end
  end
end
