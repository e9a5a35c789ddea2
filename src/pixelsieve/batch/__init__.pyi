from .command import command_line as command_line
from .labelled.evaluation import evaluate as evaluate
from .labelled.pairing import find_labelled as find_labelled
from .labelled.training import train as train
from .options import NO_CLASS as NO_CLASS
from .options import Options as Options
from .options import Reading as Reading
from .outcome import Outcome as Outcome
from .outcome import summary as summary
from .results.review import read_review as read_review
from .results.review import set_checked as set_checked
from .running.batch import Batch as Batch

# isort: split
# For the plugin only. The names below may change in any release.
from .options import FORMAT_CHOICES as FORMAT_CHOICES
from .options import MESH_FORMATS as MESH_FORMATS
from .options import MOST_POINTS as MOST_POINTS
from .results.spot_check import CANNOT_TELL as CANNOT_TELL
from .results.spot_check import FolderCheck as FolderCheck
from .running.summarising import Summary as Summary
