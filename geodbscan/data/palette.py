"""The colors that the app and the QGIS styles share."""

# Six Okabe-Ito colors and Paul Tol's wine, distinguishable with every type of color blindness.
CLUSTER_COLORS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#882255")
NOISE_COLOR = "#b0b3b8"
