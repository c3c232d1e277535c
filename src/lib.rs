//! An optimising compiler for loops on Arm Cortex-M and Helium.
