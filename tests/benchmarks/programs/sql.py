import sqlparse

STATEMENTS = """
select c.name, count(*) as orders, sum(l.price * l.quantity) as total
from customers c join orders o on o.customer = c.id left join lines l on l.order_id = o.id
where o.placed >= '2020-01-01' and c.country in ('FR', 'DE') -- recent, and near
group by c.name having sum(l.price) > 100 order by total desc limit 20;
update stock set level = case when level > 10 then level - 1 else 0 end
where item in (select item from lines where quantity > 3);
insert into log (at, message) values (now(), 'it''s done'), (now(), 'twice');
"""


def reformat():
    assert len(sqlparse.parse(STATEMENTS)) == 3
    return sqlparse.format(STATEMENTS, reindent=True, keyword_case="upper")
