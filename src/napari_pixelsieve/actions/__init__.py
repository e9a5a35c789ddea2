"""What a button does: paint, train, preview, segment, measure, save."""
