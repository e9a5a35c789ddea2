name: napari-pixelsieve
display_name: PixelSieve
categories: [Segmentation, Annotation, Image Processing]
contributions:
  commands:
    - id: napari-pixelsieve.segment
      title: Segment from strokes
      python_name: napari_pixelsieve.widgets.segment.widget:SegmentWidget
    - id: napari-pixelsieve.objects
      title: Count and measure objects
      python_name: napari_pixelsieve.widgets.objects.widget:ObjectsWidget
    - id: napari-pixelsieve.structure
      title: Structure, sizes and meshes
      python_name: napari_pixelsieve.widgets.structure:StructureWidget
    - id: napari-pixelsieve.gabor
      title: Gabor features
      python_name: napari_pixelsieve.widgets.gabor:GaborWidget
    - id: napari-pixelsieve.batch
      title: Segment files in a batch
      python_name: napari_pixelsieve.widgets.batch.widget:BatchWidget
    - id: napari-pixelsieve.read_image
      title: Read an image or a result
      python_name: napari_pixelsieve.contributions.readers:image_reader
    - id: napari-pixelsieve.read_work
      title: Read a PixelSieve model or project
      python_name: napari_pixelsieve.contributions.readers:work_reader
    - id: napari-pixelsieve.textures
      title: Texture mosaic
      python_name: napari_pixelsieve.contributions.samples:textures
    - id: napari-pixelsieve.tissue
      title: Stained tissue
      python_name: napari_pixelsieve.contributions.samples:tissue
    - id: napari-pixelsieve.phantom
      title: X-ray phantom
      python_name: napari_pixelsieve.contributions.samples:phantom
    - id: napari-pixelsieve.nuclei
      title: Nuclei
      python_name: napari_pixelsieve.contributions.samples:nuclei
    - id: napari-pixelsieve.foci
      title: Nuclei with spots
      python_name: napari_pixelsieve.contributions.samples:foci
    - id: napari-pixelsieve.rock
      title: Rock core (CT volume)
      python_name: napari_pixelsieve.contributions.samples:rock
    - id: napari-pixelsieve.core
      title: Core in air (CT volume)
      python_name: napari_pixelsieve.contributions.samples:core
  widgets:
    - command: napari-pixelsieve.segment
      display_name: Segment
      tabify: true
    - command: napari-pixelsieve.objects
      display_name: Objects
      tabify: true
    - command: napari-pixelsieve.structure
      display_name: Structure
      tabify: true
    - command: napari-pixelsieve.gabor
      display_name: Gabor features
      tabify: true
    - command: napari-pixelsieve.batch
      display_name: Batch
      tabify: true
  readers:
    - command: napari-pixelsieve.read_image
      filename_patterns: [
        "*.tif", "*.tiff", "*.btf", "*.tf8", "*.lsm", "*.stk", "*.svs", "*.qptiff", "*.scn",
        "*.bif", "*.ndpi", "*.dcm", "*.dicom", "*.ima", "*.h5", "*.hdf5", "*.hdf", "*.nxs", "*.nx",
        "*.mrc", "*.mrcs", "*.rec", "*.st", "*.ali", "*.map", "*.ccp4", "*.nii", "*.nii.gz",
        "*.nrrd", "*.nhdr", "*.mha", "*.mhd", "*.txm", "*.txrm", "*.dm3", "*.dm4", "*.vgi", "*.czi",
        "*.nd2", "*.lif", "*.dv", "*.xrm", "*.ims", "*.npy", "*_labels.png",
      ]
      accepts_directories: true
    - command: napari-pixelsieve.read_work
      filename_patterns: ["*.sieve", "*.sieveproj"]
  sample_data:
    - { key: textures, display_name: Texture mosaic, command: napari-pixelsieve.textures }
    - { key: tissue, display_name: Stained tissue, command: napari-pixelsieve.tissue }
    - { key: phantom, display_name: X-ray phantom, command: napari-pixelsieve.phantom }
    - { key: nuclei, display_name: Nuclei, command: napari-pixelsieve.nuclei }
    - { key: foci, display_name: Nuclei with spots, command: napari-pixelsieve.foci }
    - { key: rock, display_name: Rock core (CT volume), command: napari-pixelsieve.rock }
    - { key: core, display_name: Core in air (CT volume), command: napari-pixelsieve.core }
  menus:
    napari/layers/segment:
      - command: napari-pixelsieve.segment
      - command: napari-pixelsieve.batch
    napari/layers/measure:
      - command: napari-pixelsieve.objects
      - command: napari-pixelsieve.structure
    napari/layers/filter:
      - command: napari-pixelsieve.gabor
