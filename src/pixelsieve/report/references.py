"""The papers that a methods paragraph cites."""

PAPERS = {
    "ASTM E112": 'ASTM E112, "Standard test methods for determining average grain size", ASTM '
    "International.",
    "Cendrowska 1987": 'J. Cendrowska, "PRISM: an algorithm for inducing modular rules", '
    "International Journal of Man-Machine Studies 27(4), 1987.",
    "Geurts et al. 2006": 'P. Geurts, D. Ernst and L. Wehenkel, "Extremely randomized trees", '
    "Machine Learning 63(1), 2006.",
    "Hall 1999": 'M. A. Hall, "Correlation-based feature selection for machine learning", PhD '
    "thesis, University of Waikato, 1999.",
    "He et al. 2016": 'K. He, X. Zhang, S. Ren and J. Sun, "Deep residual learning for image '
    'recognition", CVPR, 2016.',
    "Herbrich and Scheffer 1997": 'R. Herbrich and T. Scheffer, "Generation of task-specific '
    'segmentation procedures as a model selection task", Proceedings of the Workshop on Visual '
    "Information Processing, Sydney, 1997.",
    "Hildebrand and Rüegsegger 1997": 'T. Hildebrand and P. Rüegsegger, "A new method for the '
    'model-independent assessment of thickness in three-dimensional images", Journal of Microscopy '
    "185(1), 1997.",
    "Lewiner et al. 2003": 'T. Lewiner, H. Lopes, A. W. Vieira and G. Tavares, "Efficient '
    "implementation of Marching Cubes' cases with topological guarantees\", Journal of Graphics "
    "Tools 8(2), 2003.",
    "Liu and Zhao 2018": 'H. Liu and H. Zhao, "Multi-task feature selection for advancing '
    'performance of image segmentation", 2018.',
    "Miles 1974": 'R. E. Miles, "On the elimination of edge effects in planar sampling", in '
    "Stochastic Geometry, Wiley, 1974.",
    "Olofsson et al. 2014": 'P. Olofsson et al., "Good practices for estimating area and assessing '
    'accuracy of land change", Remote Sensing of Environment 148, 2014.',
    "Oquab et al. 2023": 'M. Oquab et al., "DINOv2: learning robust visual features without '
    'supervision", arXiv:2304.07193, 2023.',
    "Pudney 1998": 'C. Pudney, "Distance-ordered homotopic thinning: a skeletonization algorithm '
    'for 3D digital images", Computer Vision and Image Understanding 72(3), 1998.',
    "Serra 1982": 'J. Serra, "Image Analysis and Mathematical Morphology", Academic Press, 1982.',
    "Taubin 1995": 'G. Taubin, "A signal processing approach to fair surface design", SIGGRAPH, '
    "1995.",
    "Zou and Donner 2008": 'G. Y. Zou and A. Donner, "Construction of confidence limits about '
    'effect measures: a general approach", Statistics in Medicine 27(10), 2008.',
}
"""Each full reference, by the words with which a text cites it."""


def cited_in(text: str) -> list[str]:
    """Return the full references of the papers that a text cites.

    >>> cited_in("It was closed (Serra 1982).")
    ['J. Serra, "Image Analysis and Mathematical Morphology", Academic Press, 1982.']
    """
    return [reference for short, reference in sorted(PAPERS.items()) if short in text]
