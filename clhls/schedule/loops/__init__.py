"""Plans loops: their controllers, their bodies and the values that they carry."""
