<?xml version="1.0" encoding="UTF-8"?>
<OpenSearchDescription xmlns="http://a9.com/-/spec/opensearch/1.1/">
  <ShortName>{{ site.name|truncate(16, end="", leeway=0) }}</ShortName>
  <Description>Search {{ site.name }}</Description>
  <InputEncoding>UTF-8</InputEncoding>
  <Image>{{ address }}{{ logo or static("icon.svg") }}</Image>
  <Url type="text/html" method="get" template="{{ address }}?q={searchTerms}"/>
  <Url type="application/opensearchdescription+xml" rel="self" template="{{ address }}opensearch.xml"/>
</OpenSearchDescription>
