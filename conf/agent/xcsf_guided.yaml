# XCSF-RTC with guided first values and mutation of t and r (Lanzi and Loiacono's future work)
defaults: [xcsf_rtc, _self_]

code: xcsf_guided
first_width: 0.2         # the tile width of a new classifier; the nearest allowed one is taken
first_resolution: 0.05   # its r. Early in a run, the width and r are often both doubled
half_life: 1500          # learning steps after which narrow tiles are chosen as often as wide ones
