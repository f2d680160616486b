"""The fields that a column can fill, and their usual names, the most telling first."""

from loaders.files.columns import Aliases


def aliases(**names: str) -> Aliases:
    return {field: usual.split() for field, usual in names.items()}


USUAL_NAMES = aliases(
    id="variant_id variant_sku sku product_id item_id objectID offer_id product_sku sku_id "
    "product_code item_code article_id article_number item_number item_no product_number asin "
    "uniq_id uid uuid pid",
    title="product_title product_name name item_title item_name display_name",
    description="product_description long_description body_html description_html body desc "
    "short_description summary",
    brand="brand_name product_brand manufacturer manufacturer_name brands",
    category="category_path breadcrumb breadcrumbs hierarchical_categories categories "
    "product_category product_categories category_name category_tree product_category_tree "
    "main_category category_1 product_type",
    subcategory="subcategory_name category_2",
    price="final_price current_price selling_price variant_price product_price price_incl_tax "
    "price_usd price_eur price_gbp unit_price regular_price retail_price",
    sale_price="special_price discount_price discounted_price offer_price promo_price",
    sale_start="sale_price_start sale_start_date",
    sale_end="sale_price_end sale_end_date",
    list_price="compare_at_price variant_compare_at_price original_price initial_price old_price "
    "was_price regular_price msrp rrp mrp retail_price",
    currency="currency_code price_currency",
    in_stock="is_in_stock availability available is_available stock_status",
    stock="stock_quantity stock_qty stock_level inventory inventory_quantity "
    "variant_inventory_qty quantity qty",
    rating="average_rating avg_rating rating_average rating_value review_score stars",
    review_count="reviews_count num_reviews number_of_reviews rating_count ratings_count reviews",
    popularity="popularity_score units_sold sales_count sold",
    likes="like_count likes_count favorites favourites favorite favourite",
    shares="share_count shares_count",
    images="image_urls image image_url image_link image_src main_image img img_url picture "
    "pictures photo photos image_1 image_url_1 thumbnail",
    url="product_url link product_link permalink page_url",
    released="release_date released_at launch_date published_at date_added created_at",
    gtin="ean upc barcode gtin13 gtin14 gtin12 gtin8 ean13 isbn isbn13",
    group_id="item_group_id parent_id parent_sku product_group_id variant_group_id",
    tags="",
    attributes="product_attributes specifications product_specifications specs",
    private="",
)
