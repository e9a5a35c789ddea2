"""Arrays with named axes and a pixel size, and boxes within them."""
