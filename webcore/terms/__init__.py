"""From text to terms. Pages and queries both come through here."""
