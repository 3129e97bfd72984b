"""A figure's words and panels, drawn for the browser or exported."""

from uncertainty_core.figures.content import latents
from uncertainty_core.figures.content.blocks import Chart, Charts, FigureContent, Row, Text
from uncertainty_core.figures.content.deletions import (
    deletion_charts,
    deletion_panels,
    deletion_story,
)
from uncertainty_core.figures.content.explanations import labelled_rows, notes_of
from uncertainty_core.figures.content.latents import inversion_note
from uncertainty_core.figures.content.map_panels import (
    INPUT,
    ORIGINAL_SIDE,
    about_class_panels,
    class_panels,
    main_panels,
    map_panel,
    over_original,
)
from uncertainty_core.figures.content.opinions import dirichlet_panel, opinion_chart
from uncertainty_core.figures.content.palette import (
    ACCENT,
    BELIEF,
    CHANGE,
    DISSONANCE,
    NEUTRAL,
    OWN_COLOURS,
    UNFAMILIAR,
    VACUITY,
    ColourMap,
    Style,
)
from uncertainty_core.figures.content.panels import Panel, shorten
from uncertainty_core.figures.content.redaction import is_burned_in, is_medical, redacted
from uncertainty_core.figures.content.regions import (
    REGION_NOTE,
    belief_lost,
    region_panels,
    region_story,
)
from uncertainty_core.figures.content.result import ResultFigure
from uncertainty_core.figures.content.sweeps import (
    film_strip,
    label_of,
    strip_note,
    sweep_charts,
    sweep_story,
)
from uncertainty_core.figures.content.words import (
    SOFTMAX,
    answer,
    clear_effect,
    familiarity,
    method_title,
    unfamiliar_note,
    verdict,
)
from uncertainty_core.figures.drawing.image_urls import (
    colour_strip,
    data_url,
    hue_of,
    overlay_url,
    palette_of,
)
from uncertainty_core.figures.drawing.options import FigureFormat, FigureOptions
from uncertainty_core.figures.drawing.plotly_chart import chart_figure
from uncertainty_core.figures.drawing.plotly_maps import RowLayout, make_clickable, panel_row
from uncertainty_core.figures.storage.export import export
from uncertainty_core.figures.storage.spreadsheet import to_csv
