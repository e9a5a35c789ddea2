"""Thresholds: where brightness or colour alone tells classes apart, a threshold decides.

These words are used in the whole folder:

- A *signal* is a channel, the mean of the channels, or the difference of two.
- An *axis* is a weighted sum of the signals. A grey image has one axis, its brightness.
- A class's *tone* is its typical brightness or colour: one value for each axis.
- A class's *cores* are its pixels that lie clear of any border.
- A class's *plateau* at a pixel is the mean value of its cores nearby.
- A *group* holds classes that the threshold does not tell apart. The forests do that.
- The *contrast* of two classes is the gap between their tones, in standard deviations.
- A pixel is *valid* unless it is masked, holds no data, or lies outside the scanned cylinder.
"""
