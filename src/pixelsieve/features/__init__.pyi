from .base import Feature as Feature
from .compute import responses as responses
from .derivatives import GradientMagnitude as GradientMagnitude
from .derivatives import Hessian as Hessian
from .derivatives import Laplacian as Laplacian
from .derivatives import Ridge as Ridge
from .derivatives import Slope as Slope
from .derivatives import StructureTensor as StructureTensor
from .gabor import Gabor as Gabor
from .gabor import GaborEnergy as GaborEnergy
from .gabor import RelativeEnergy as RelativeEnergy
from .gabor_banks import BANKS as BANKS
from .gabor_banks import gabor_bank as gabor_bank
from .gabor_banks import gabor_filters as gabor_filters
from .intensity import Deviation as Deviation
from .intensity import DifferenceOfGaussians as DifferenceOfGaussians
from .intensity import Extra as Extra
from .intensity import Gaussian as Gaussian
from .intensity import Intensity as Intensity
from .intensity import LocalContrast as LocalContrast
from .intensity import Position as Position
from .library import PRESETS as PRESETS
from .morphology import Morphology as Morphology
from .ranks import Entropy as Entropy
from .ranks import Median as Median
from .uci_descriptors import RegionDescriptor as RegionDescriptor

# isort: split
# For the plugin only. The names below may change in any release.
from .base import plan_for as plan_for
from .library import feature_from_json as feature_from_json
from .library import feature_to_json as feature_to_json
