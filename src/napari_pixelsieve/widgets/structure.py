"""The Structure widget."""

from functools import partial
from typing import TYPE_CHECKING

from napari.components import ViewerModel
from qtpy.QtWidgets import QLineEdit

from napari_pixelsieve.actions.meshing import SUBJECTS
from napari_pixelsieve.controller import Controller
from napari_pixelsieve.widgets import controls
from napari_pixelsieve.widgets.dock import Dock
from napari_pixelsieve.widgets.numbers import percent, suitable_unit, three_digits
from napari_pixelsieve.widgets.panel import CSV_FILES, MessageBox, Panel, ProgressPanel
from napari_pixelsieve.widgets.plot import Plot

if TYPE_CHECKING:
    from pixelsieve.structure import Structure

_FLOAT_FILES = "OME-TIFF (*.ome.tif *.tif);;OME-Zarr (*.zarr);;NIfTI (*.nii.gz);;NRRD (*.nrrd)"


class StructureWidget(Dock):
    """The dock that measures a class's thickness, connectivity and sizes, and makes meshes."""

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(napari_viewer)
        controller = self.controller
        self.measuring = StructurePanel(controller)
        self.sizes = SizesPanel(controller)
        self.mesh = MeshPanel(controller)
        tip = "D10, D50 and D90 of the objects' diameters, by number and by volume."
        sizes = controls.Section("sizes", "Sizes of objects", tip, self.sizes)
        tip = "A smooth, closed surface: in 3D for a figure, or as STL or PLY."
        mesh = controls.Section("mesh", "Mesh", tip, self.mesh)
        self._start(self.measuring.messages, self.measuring, sizes, mesh)


class StructurePanel(Panel):
    """A list of classes, with the chosen one's connectivity, surface and thickness, and a plot."""

    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        structures = controller.structures
        self.classes = controls.DropDown(
            "structure_class",
            "The class to measure, such as the pores.",
            lambda at: structures.choose_class(sorted(self.session.classes)[at]),
        )
        tip = "Measure the class in the segmentation that is shown, at this time point."
        measure = self.button("measure_structure", "Measure structure", tip, structures.measure)
        controls.emphasised(measure)
        tip = (
            "Open parts reach the edge of the specimen or image, and closed parts do not. A class "
            "percolates if it connects two opposite sides. The image's edge is not counted as "
            "surface."
        )
        self.table = controls.TextTable("structure", tip, ["Measure", "Value"], wide=0, most=12)
        self.plot = Plot(self.session)
        tip = "Save a row for each class that you have measured, for a spreadsheet."
        table = self.save_button(
            "save_structure", structures.save_table, CSV_FILES, tip, "Save table"
        )
        tip = "Save the local thickness as an image."
        image = self.save_result_button(
            "save_thickness", structures.save_thickness, _FLOAT_FILES, tip, "Save image"
        )
        savers = controls.row(table, self.save_plot_button("save_thickness_plot", self.plot), image)
        self._found = controls.column(self.table, self.plot, savers)
        self.status = controls.label("status")
        self._problem = controls.problem_label()
        self.messages = MessageBox(3, self._problem, self.status, ProgressPanel(controller))
        self.add(controls.field("Class", self.classes), measure, self._found)

    def refresh(self) -> None:
        structures = self.controller.structures
        session = self.session
        ids = sorted(session.classes)
        chosen = structures.class_id
        last = structures.last
        names = (session.classes[class_id].name for class_id in ids)
        self.classes.offer(names, None if chosen is None else ids.index(chosen))
        is_shown = last is not None and last.class_id == chosen
        self.table.fill(_cells(last.structure) if last else [])
        self._found.setVisible(is_shown)
        hint = "" if ids else "Paint or open classes in the Segment widget first."
        controls.show_text(self._problem, session.problem)
        status = structures.status if is_shown else hint
        controls.show_lines(self.status, status, session.note)

    def follow(self) -> None:
        last = self.controller.structures.last
        content = (last.structure.thickness, last.structure.unit) if last else ()
        self.plot.follow("draw_thickness", content or None, lambda: content)


class SizesPanel(Panel):
    """The table and the plot of the size distribution of a class's objects."""

    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        structures = controller.structures
        tip = "Measure the diameters of the objects from the Objects widget, with your edits."
        measure = self.button("measure_sizes", "Measure sizes", tip, structures.measure_sizes)
        tip = (
            "D50 is the median diameter. 10% lie below D10, and 90% below D90. Objects at the "
            "edge are left out, and the others are weighted to correct for that."
        )
        self.table = controls.TextTable("diameters", tip, ["By", "D10", "D50", "D90"], 0, most=2)
        self._counts = controls.label("sized")
        self.plot = Plot(self.session)
        tip = "Save the percentiles for a spreadsheet."
        table = self.save_button("save_sizes", structures.save_sizes, CSV_FILES, tip, "Save table")
        savers = controls.row(table, self.save_plot_button("save_sizes_plot", self.plot))
        self._found = controls.column(self._counts, self.table, self.plot, savers)
        self.add(measure, self._found)

    def refresh(self) -> None:
        structures = self.controller.structures
        sizes = structures.sizes
        is_of_class = structures.objects.class_id == structures.class_id
        self._found.setVisible(sizes is not None and is_of_class)
        if sizes is None:
            return
        count = len(sizes.by_number.values)
        self._counts.setText(
            f"{count:,} whole objects, which hold {percent(sizes.whole_share)} of the objects' "
            f"{sizes.amount}. {sizes.at_edge:,} at the edge are left out."
        )
        rows = []
        for name, distribution in [("number", sizes.by_number), (sizes.amount, sizes.by_volume)]:
            diameters = distribution.percentiles.values()
            rows.append([name, *(_with_unit(diameter, sizes.unit) for diameter in diameters)])
        self.table.fill(rows)

    def follow(self) -> None:
        sizes = self.controller.structures.sizes
        self.plot.follow("draw_sizes", sizes, lambda: (sizes,))


class MeshPanel(Panel):
    """The choice of what a mesh encloses, and the buttons that show and save the mesh."""

    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        meshing = controller.meshing
        self.subject = controls.DropDown(
            "mesh_of",
            "What lies inside the surface. Objects that touch become one body.",
            lambda at: meshing.choose(list(SUBJECTS)[at]),
        )
        tip = "Ids or kinds from the table of the Objects widget, with commas between them."
        self.names = controls.named(QLineEdit(meshing.names), "mesh_objects", tip)
        self.names.setPlaceholderText("such as 3, 17, clump")
        self.names.textChanged.connect(partial(setattr, meshing, "names"))
        tip = "Show only the surface. File > Save Screenshot makes a figure of it."
        show = self.button("show_surface", "Show in 3D", tip, meshing.show)
        tip = "Remove the surface, and show the other layers again."
        self._leave = self.button("leave_surface", "Back to 2D", tip, meshing.leave)
        tip = "Save the surface as STL or PLY, in the image's unit and coordinates."
        save = self.save_button("save_mesh", meshing.save, "STL (*.stl);;PLY (*.ply)", tip)
        self.add(self.subject, self.names, controls.row(show, self._leave, save))

    def refresh(self) -> None:
        meshing = self.controller.meshing
        self.subject.offer(SUBJECTS.values(), list(SUBJECTS).index(meshing.subject))
        self.names.setVisible(meshing.subject == "named")
        self._leave.setEnabled(meshing.is_showing)


def _cells(found: "Structure") -> list[list[str]]:
    """Return a [name, value] table row for each known structure measure, such as mean thickness."""
    surface = "Surface per volume" if "Z" in found.percolates else "Perimeter per area"
    axes = [axis for axis, percolates in found.percolates.items() if percolates]
    values = {
        "Open": percent(found.open_fraction),
        "Closed": percent(found.closed_fraction),
        "Percolates along": ", ".join(axes) or "no axis",
        surface: f"{three_digits(found.surface_per_volume)} per {found.unit or 'unit'}",
        "Mean thickness": _with_unit(found.mean_thickness, found.unit),
        "Skeleton length": _with_unit(found.skeleton_length, found.unit),
        "Mean intercept": _with_unit(found.mean_intercept, found.unit),
        "ASTM grain size number": three_digits(found.astm_grain_size),
    }
    return [[name, text] for name, text in values.items() if text]


def _with_unit(length: float, unit: str) -> str:
    """Write a length with three digits in a suitable unit, such as "1.2 mm". NaN gives ""."""
    unit, factor = suitable_unit(length, unit)
    digits = three_digits(length * factor)
    return f"{digits} {unit}".strip() if digits else ""
