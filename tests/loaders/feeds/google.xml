<?xml version="1.0" encoding="UTF-8"?>
<rss version="2.0" xmlns:g="http://base.google.com/ns/1.0">
  <channel>
    <title>A shop</title>
    <item>
      <g:id>007</g:id>
      <title>Křeslo</title>
      <description><![CDATA[<p>Měkké</p>]]></description>
      <link>https://shop.example/007</link>
      <g:image_link>https://img.example/1.jpg</g:image_link>
      <g:additional_image_link>https://img.example/2.jpg</g:additional_image_link>
      <g:shipping><g:country>CZ</g:country><g:price>79 CZK</g:price></g:shipping>
      <g:price>1 299,00 CZK</g:price>
      <g:sale_price>999 CZK</g:sale_price>
      <g:sale_price_effective_date>2001-01-01T00:00+0100/2999-01-01T00:00+0100</g:sale_price_effective_date>
      <g:availability>in stock</g:availability>
      <g:product_type>Nábytek &gt; Křesla</g:product_type>
      <g:item_group_id>K</g:item_group_id>
      <g:color>red</g:color>
      <g:product_detail><g:attribute_name>Legs</g:attribute_name><g:attribute_value>oak</g:attribute_value></g:product_detail>
      <g:cost_of_goods_sold>400 CZK</g:cost_of_goods_sold>
      <g:custom_label_0>high margin</g:custom_label_0>
    </item>
    <item>
      <g:id>008</g:id>
      <g:title>Stůl</g:title>
      <g:price>599 CZK</g:price>
      <g:sale_price>499 CZK</g:sale_price>
      <g:sale_price_effective_date>2001-01-01T00:00Z/2001-02-01T00:00Z</g:sale_price_effective_date>
      <g:availability>out_of_stock</g:availability>
      <g:google_product_category>Furniture &gt; Tables</g:google_product_category>
    </item>
  </channel>
</rss>
