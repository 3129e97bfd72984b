"""Each model's card."""

import streamlit as st

from pages.parts.controls.export import export_control
from pages.parts.feedback import input_errors_shown
from pages.parts.state import links
from uncertainty_core.front import models
from uncertainty_core.front.base import escape
from uncertainty_core.front.figures import ResultFigure

folders = models.CATALOGUE.models(None)
current = st.session_state.get("model")  # the classifier of the image pages
name = links.choice(
    st.sidebar.selectbox,
    "Model",
    list(folders),
    "card_model",
    current if current in folders else None,
)

with st.container(width=900):
    top = st.container(horizontal=True, vertical_alignment="center")
    top.header(escape(name), anchor=False)
    with input_errors_shown():
        spec = models.CATALOGUE.description(name)
        with top:
            export_control(
                ResultFigure("model", spec, [], "", {"measures": models.measures_table(spec)})
            )
        st.markdown(models.card_body(spec, heading="###"))
        if isinstance(spec, models.Spec) and len(spec.classes) > models.MAX_CLASSES_LISTED:
            about = f"Type to search all {len(spec.classes):,}"
            titles = [f"{name} ({index})" for index, name in enumerate(spec.classes)]
            st.selectbox("Classes, with their indices", titles, None, placeholder=about, width=420)
        if st.button("Try this model", icon=":material/search:"):
            links.mark_chosen("model")
            task = "" if isinstance(spec, models.Spec) else spec.task
            st.session_state[f"{task}_model" if task else "model"] = name
            st.switch_page(f"pages/{task or 'explore'}.py")
    st.divider()
    st.subheader("Add your own", anchor=False)
    st.markdown("Train one on a folder with a subfolder per class, or show bundles that you have:")
    st.code("doubtmap train FOLDER --out my-model --open\ndoubtmap --models BUNDLES", language=None)
