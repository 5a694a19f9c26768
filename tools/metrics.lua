-- Prints docs/metrics.md, from the catalogue that the manager itself uses.
-- Usage: heddle lua tools/metrics.lua
print([[
# Metrics

Every metric at `/metrics`, in Prometheus's text format. [Monitoring](monitoring.md) says how to scrape them. `make format`
writes this page from the table that the manager itself uses. An *ask* is a ResourceRequest, and `label` is a node label,
which is empty for the default partition.

| metric | type | labels | meaning |
|---|---|---|---|]])

for _, metric in ipairs(require("heddle.protocols.monitoring.catalogue")) do
  local labels = metric.labels[1] and "`" .. table.concat(metric.labels, "`, `") .. "`" or ""
  print(("| `heddle_%s` | %s | %s | %s |"):format(metric.name, metric.type, labels, metric.help))
end
