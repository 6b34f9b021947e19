"""False alarms and power of tests of differential item functioning."""
