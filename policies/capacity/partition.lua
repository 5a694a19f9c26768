--- The label whose nodes this instance of the policy shares out. See capacity/labels.lua.
return { label = "" }
