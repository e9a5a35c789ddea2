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
from napari_pixelsieve.widgets.panel import MessageBox, Panel, ProgressPanel
from napari_pixelsieve.widgets.plot import Plot

if TYPE_CHECKING:
    from pixelsieve.structure import Structure

_TABLES = "CSV (*.csv)"
_FLOAT_FILES = "OME-TIFF (*.ome.tif *.tif);;OME-Zarr (*.zarr);;NIfTI (*.nii.gz);;NRRD (*.nrrd)"


class StructureWidget(Dock):
    """Measure a class's structure and its objects' sizes, and make meshes."""

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(napari_viewer)
        controller = self.controller
        self.measuring = StructurePanel(controller)
        self.sizes, self.mesh = SizesPanel(controller), MeshPanel(controller)
        tip = "D10, D50 and D90 of the objects' diameters, by number and by volume."
        sizes = controls.Section("sizes", "Sizes of objects", tip, self.sizes)
        tip = "A smooth, closed surface: in 3D for a figure, or as STL or PLY."
        mesh = controls.Section("mesh", "Mesh", tip, self.mesh)
        self._start(self.measuring.messages, self.measuring, sizes, mesh)


class StructurePanel(Panel):
    """The class, the button, the numbers, and the distribution of the thickness."""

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
        measure.setStyleSheet("font-weight: bold; padding: 6px")
        tip = "Open parts reach the edge of the specimen or image. Cut faces are no surface."
        self.table = controls.TextTable("structure", tip, ["Measure", "Value"], wide=0, most=12)
        self.plot = Plot(self.session)
        tip = "Save a row for each class that you have measured, for a spreadsheet."
        table = self.saver("save_structure", structures.save_table, _TABLES, tip, "Save table")
        tip = "Save the local thickness as an image."
        image = self.saver(
            "save_thickness", structures.save_thickness, _FLOAT_FILES, tip, "Save image"
        )
        savers = controls.row(table, self.plot_saver("save_thickness_plot", self.plot), image)
        self._found = controls.column(self.table, self.plot, savers)
        self.status, self._problem = controls.label("status"), controls.problem_label()
        self.messages = MessageBox(3, self._problem, self.status, ProgressPanel(controller))
        self.add(controls.field("Class", self.classes), measure, self._found)

    def refresh(self) -> None:
        structures, session = self.controller.structures, self.session
        ids, chosen, last = sorted(session.classes), structures.class_id, structures.last
        names = (session.classes[class_id].name for class_id in ids)
        self.classes.offer(names, None if chosen is None else ids.index(chosen))
        is_shown = last is not None and last.class_id == chosen
        self.table.fill(_cells(last.structure) if last else [])
        self._found.setVisible(is_shown)
        hint = "" if ids else "Paint or open classes in the Segment widget first."
        controls.say(self._problem, session.messages.problem)
        lines = [structures.status if is_shown else hint, session.messages.note]
        controls.say(self.status, "\n".join(filter(None, lines)))

    def follow(self) -> None:
        last = self.controller.structures.last
        content = (last.structure.thickness, last.structure.unit) if last else ()
        self.plot.follow("distributions.draw_thickness", content or None, lambda: content)


class SizesPanel(Panel):
    """The size distribution of the class's objects."""

    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        structures = controller.structures
        tip = "Take the class's objects as the Objects widget separates them, with your edits."
        measure = self.button("measure_sizes", "Measure sizes", tip, structures.measure_sizes)
        tip = "Objects at the edge are left out, and the others are weighted to make up for that."
        self.table = controls.TextTable("diameters", tip, ["By", "D10", "D50", "D90"], 0, most=2)
        self._counts, self.plot = controls.label("sized"), Plot(self.session)
        tip = "Save the percentiles for a spreadsheet."
        table = self.saver("save_sizes", structures.save_sizes, _TABLES, tip, "Save table")
        savers = controls.row(table, self.plot_saver("save_sizes_plot", self.plot))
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
        for name, own in {"number": sizes.by_number, sizes.amount: sizes.by_volume}.items():
            rows.append([name, *(_with_unit(x, sizes.unit) for x in own.percentiles.values())])
        self.table.fill(rows)

    def follow(self) -> None:
        sizes = self.controller.structures.sizes
        self.plot.follow("distributions.draw_sizes", sizes, lambda: (sizes,))


class MeshPanel(Panel):
    """What the mesh is made of, and the buttons that show and save it."""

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
        tip = "Show the surface alone. File > Save Screenshot makes a figure of it."
        show = self.button("show_surface", "Show in 3D", tip, meshing.show)
        tip = "Remove the surface, and show the other layers again."
        self._leave = self.button("leave_surface", "Back to 2D", tip, meshing.leave)
        tip = "Save the surface in the image's unit and place."
        save = self.saver("save_mesh", meshing.save, "STL (*.stl);;PLY (*.ply)", tip)
        self.add(self.subject, self.names, controls.row(show, self._leave, save))

    def refresh(self) -> None:
        meshing = self.controller.meshing
        self.subject.offer(SUBJECTS.values(), list(SUBJECTS).index(meshing.subject))
        self.names.setVisible(meshing.subject == "named")
        self._leave.setEnabled(meshing.is_showing)


def _cells(found: "Structure") -> list[list[str]]:
    """Give each measure's name and value. Those that have no value are left out."""
    surface = "Surface per volume" if "Z" in found.percolates else "Perimeter per area"
    axes = [axis for axis, does in found.percolates.items() if does]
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
    unit, factor = suitable_unit(length, unit)
    digits = three_digits(length * factor)
    return f"{digits} {unit}".strip() if digits else ""
