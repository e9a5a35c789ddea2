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
from .options import FORMAT_CHOICES as FORMAT_CHOICES
from .options import MESH_FORMATS as MESH_FORMATS
from .options import MOST_POINTS as MOST_POINTS
from .summarising import Summary as Summary
