from batch_files import trained

from pixelsieve.report.summary import facts, methods_paragraph


def test_a_report_names_what_was_fitted():
    model = trained()
    before = facts(model), methods_paragraph(model)
    model.set_params(selection="prism", learner="rdr", position=True, random_state=5)
    assert (facts(model), methods_paragraph(model)) == before
