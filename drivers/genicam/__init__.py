"""Any GenICam camera, through harvesters and the camera maker's GenTL producer."""
