"""What the buttons do. Each class here serves one part of a widget, and owns that part's state.

All methods run on the GUI thread, and raise `InputError` to refuse. Slow work goes to a `JobQueue`,
so a method that needs its result takes a callback, `then`. `advance` is called in each tick of the
controller, and starts or ends whatever the latest changes call for.
"""
