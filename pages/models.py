"""Each model's card."""

import streamlit as st

from pages.parts.controls.export import export_control
from pages.parts.feedback import input_errors_shown
from pages.parts.state import links
from uncertainty_core.bundles.card import card_body, measures_table
from uncertainty_core.bundles.spec import MAX_CLASSES_LISTED, Spec
from uncertainty_core.figures.content.blocks import ResultFigure
from uncertainty_core.server.jobs import SERVER
from uncertainty_core.text import escape

folders = SERVER.catalogue.models(None)
current = st.session_state.get("model")  # the classifier of the image pages
usual = current if current in folders else None
if st.session_state.get("card_follows", current) != current:
    st.session_state.card_model = usual
st.session_state.card_follows = current
name = links.choice(st.sidebar.selectbox, "Model", list(folders), "card_model", usual)

with st.container(width=900):
    top = st.container(horizontal=True, vertical_alignment="center")
    top.header(escape(name), anchor=False)
    with input_errors_shown():
        spec = SERVER.catalogue.description(name)
        with top:
            export_control(ResultFigure("model", spec, [], "", {"measures": measures_table(spec)}))
        st.markdown(card_body(spec, heading="###"))
        if isinstance(spec, Spec) and len(spec.classes) > MAX_CLASSES_LISTED:
            about = f"Type to search all {len(spec.classes):,}"
            titles = [f"{name} ({index})" for index, name in enumerate(spec.classes)]
            st.selectbox("Classes, with their indices", titles, None, placeholder=about, width=420)
        if st.button("Try this model", icon=":material/search:"):
            links.mark_chosen("model")
            task = "" if "opinion" in spec.gives else spec.task
            st.session_state[f"{task}_model" if task else "model"] = name
            st.switch_page(f"pages/{task or 'explore'}.py")
    st.divider()
    st.markdown(
        "Add your own: [train a model](manual?chapter=your-own-model), or "
        "[bring a trained network](manual?chapter=your-own-network)."
    )
