"""Hardware-in-the-loop testing with pytest: fixtures, fault injection, and a contract for each kind of device."""
