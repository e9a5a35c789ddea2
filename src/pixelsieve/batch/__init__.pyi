from .batch import Batch as Batch
from .evaluation import evaluate as evaluate
from .options import Options as Options
from .options import Reading as Reading
from .options import command_line as command_line
from .outcome import Outcome as Outcome
from .outcome import summary as summary
from .review import read_review as read_review
from .review import set_checked as set_checked
from .training import find_labelled as find_labelled
from .training import train as train

# isort: split
# For the plugin only. The names below may change in any release.
from .checking import CANNOT_TELL as CANNOT_TELL
from .checking import FolderCheck as FolderCheck
from .fingerprints import pixel_fingerprint as pixel_fingerprint
from .inputs import at_either_level as at_either_level
from .inputs import on_working_grid as on_working_grid
from .inputs import regions_on_working_grid as regions_on_working_grid
from .naming import stem_of as stem_of
from .options import FORMAT_CHOICES as FORMAT_CHOICES
from .options import MESH_FORMATS as MESH_FORMATS
from .options import MOST_POINTS as MOST_POINTS
from .options import RESULT_FORMATS as RESULT_FORMATS
from .options import default_format as default_format
from .outcome import listing as listing
from .streaming import short_name as short_name
from .summarising import Summary as Summary
