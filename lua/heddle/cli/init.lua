return { main = function(a) arg = {[0]=a[2], unpack(a,3)}; dofile(a[2]); return 0 end }
