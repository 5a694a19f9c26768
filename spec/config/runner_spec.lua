local process = require("spec.support.process")

describe("the runner of specs", function()
  it("can still start processes after a file of which nothing ran", function()
    local directory = process.directory()
    finally(function()
      directory:remove()
    end)
    directory:write("a_spec.lua", 'require("spec.support.process")')
    directory:write(
      "b_spec.lua",
      [[
        collectgarbage()
        it("starts one", function()
          assert.equal(0, require("spec.support.process").run({ "true" }).status)
        end)
      ]]
    )
    assert.matches("1 success", process.run({ process.HEDDLE, "spec", directory.path }).stdout)
  end)
end)
