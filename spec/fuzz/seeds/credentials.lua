local credentials = require("heddle.hadoop.credentials")

local TOKEN = { kind = "KIND", identifier = ("i"):rep(200), password = "password", service = "s" }

return {
  inputs = {
    empty = "HDTS\0\0\0",
    one_token = credentials.add(nil, TOKEN),
    long_count = "HDTS\0\142\1\0\0",
  },
  words = { "HDTS\0", "\141", "\142", "\143" },
}
