import jinja2

TEMPLATES = {
    "base": "<title>{% block title %}{% endblock %}</title>{% block body %}{% endblock %}",
    "page": """{% extends "base" %}
{% macro cell(value) %}<td class="{{ 'low' if value < 5 else 'high' }}">{{ value }}</td>
{% endmacro %}
{% block title %}{{ title | title }}{% endblock %}
{% block body %}<table>
{% for row in rows | sort(attribute="name") %}<tr class="{{ loop.cycle('odd', 'even') }}">
<th>{{ loop.index }}. {{ row.name | truncate(12) }}</th>
{% for value in row.counts %}{{ cell(value) }}{% endfor %}<td>{{ row.counts | sum }}</td></tr>
{% endfor %}</table>{% endblock %}""",
}
ROWS = [{"name": f"item <{n * 37 % 100}>", "counts": list(range(n % 10))} for n in range(100)]


def compile_and_render():
    environment = jinja2.Environment(loader=jinja2.DictLoader(TEMPLATES), autoescape=True)
    page = environment.get_template("page")
    return [page.render(title="stock levels", rows=ROWS) for _ in range(3)]
