"""The forms in which a consumer writes a pin. Each is a `PinFormat`."""
