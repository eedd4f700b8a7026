# The settings with which each entry of golden.npz was made. Every view and scalar is on in `adaptive`.
adaptive:
  processing: {recentre: true, other_events: cut}
  views: {vetting: true}
as_listed:
  views: {global_view: {bins: 101}, local_view: {bins: 31}}
spline:
  processing: {normalize_method: spline, recentre: true, other_events: cut, upward_outlier_sigma_cut: 3}
  views: {vetting: true, global_view: {bins: 101}, local_view: {bins: 31}}
biweight:
  processing: {normalize_method: biweight}
  views: {global_view: {bins: 101}, local_view: {bins: 31}}
astronet:
  extends: astronet
