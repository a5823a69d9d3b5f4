from webcore.catalog import DomainNames
from webcore.query.parser import parse
from webcore.query.tree import address_key


def test_a_host_takes_in_its_subdomains_though_a_domain_is_named_after_it():
    names = DomainNames(["uni.test", "Physics"])

    def within(site):
        return parse(f"lab site:{site}", frozenset(), (), names).query.within

    (key,) = within("uni.test").addresses
    assert address_key("http://cs.uni.test/lab").startswith(key)
    assert (within("physics").domains, within("physics").addresses) == ((1,), ())
