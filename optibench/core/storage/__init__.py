"""Run and calibration files. Both open in plain h5py."""
