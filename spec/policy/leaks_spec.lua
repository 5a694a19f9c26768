local virtual = require("spec.support.virtual")

local function read(path)
  local file = assert(io.open(path))
  local text = file:read("*a")
  file:close()
  return text
end

-- The sanitizers keep freed memory back, which would look like growth.
describe("a thousand reloads #unsanitized", function()
  after_each(virtual.close_all)

  it("leave no memory and no mapping behind", function()
    local cluster =
      virtual.cluster({ policies = { ["compiled.lua"] = "for _ = 1, 1000 do end return {}" } })
    local policies = cluster.scheduler.policies
    virtual.busy(cluster)

    -- Garbage that waited for the collector, whose pace earlier specs have set, would stay resident.
    local function footprint_after(reloads)
      for done = 1, reloads do
        policies:load(policies:current().bundle)
        cluster:app(1):release()
        if done % 50 == 0 then
          collectgarbage()
        end
      end
      local _, mappings = read("/proc/self/maps"):gsub("\n", "")
      return mappings, tonumber(read("/proc/self/status"):match("VmRSS:%s*(%d+)"))
    end
    local mappings, kilobytes = footprint_after(100)
    local later_mappings, later_kilobytes = footprint_after(1000)
    assert.is_true(later_mappings - mappings < 20, later_mappings - mappings .. " more mappings")
    assert.is_true(later_kilobytes - kilobytes < 8192, later_kilobytes - kilobytes .. " KB more")
  end)
end)
