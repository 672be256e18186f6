# Retired clusters, and their successors.
beluga: rorqual
béluga: rorqual
cedar: fir
graham: nibi
