"""What worker threads compute. These functions keep no state and change no layer."""
