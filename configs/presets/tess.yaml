# Makes a training set from a TOI table. Ephemerides are recentred, and confirmed planets whose transits do
# not show in the light curves are left out. The table has few negatives, and none that are noise, so
# simulated binaries and false alarms are added on the same stars. Some planets are injected too, because a
# model would otherwise learn that whatever is simulated is negative.
extends: built-in
events: {drop_positives_without_transit: true}
sets:
  real: {}
  simulated:
    settings:
      injection:
        per_star: 3
        binary_fraction: 0.6
        binary_kinds: [binary, twin, deep]
        period_days: [0.5, 13]
        depth_ppm: [1000, 30000]
        stellar_density: [0.2, 20]
        crowding_pixels: 0.4
        false_alarms_per_star: 2
